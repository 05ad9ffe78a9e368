# Two shards. For a third, copy a shard-N folder, list it here, and change shards in trawl.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, shard-0, shard-1]
images:
  - {name: trawl, newName: trawl, newTag: dev} # your build of configs/Dockerfile
configMapGenerator:
  - {name: trawl, files: [trawl.yaml]}
