# -- What the page says.
greeting: Hello

# -- How many pods serve the page.
replicas: 1

## @param image.repository The web server's image
## @param image.tag Its version
image:
  repository: nginx
  tag: "1.27"

global:
  # The team that is named in labels.
  team: web

store:
  # -- Whether to claim a volume.
  enabled: yes
