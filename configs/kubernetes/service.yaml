# Any ready node of any shard gives the whole answer.
apiVersion: v1
kind: Service
metadata:
  name: trawl
spec:
  selector: {app.kubernetes.io/name: trawl}
  ports:
    - {name: http, port: 7700}
    - {name: rpc, port: 7701}
---
# For RPC clients. Its name gives every ready pod's address, while the service above would tie a client to one pod at a time.
apiVersion: v1
kind: Service
metadata:
  name: trawl-pods
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: trawl}
  ports:
    - {name: rpc, port: 7701}
