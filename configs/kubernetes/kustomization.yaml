# Two shards. For a third, copy a shard-N folder, list it here, and change shards in trawl.yaml.
# Change the number in the copy too. shards must divide parts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, shard-0, shard-1]
# components: [tls] # if trawl.yaml has tls
images:
  - {name: trawl, newName: trawl, newTag: dev} # your build of configs/Dockerfile
configMapGenerator:
  - {name: trawl, files: [trawl.yaml]}
