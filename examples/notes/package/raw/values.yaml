# -- The image of the database.
image: postgres:17
# -- How many connections it takes.
connections: 100
# -- The password. Left empty, one is generated.
password: ""
# -- The size of its volume.
size: 1Gi
