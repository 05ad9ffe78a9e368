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
