# -- The size of the volume.
size: 1Gi
accessMode: ReadWriteOnce
