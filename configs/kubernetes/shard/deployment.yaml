apiVersion: apps/v1
kind: Deployment
metadata:
  name: trawl
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: trawl}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trawl}
    spec:
      terminationGracePeriodSeconds: 45 # cluster.drain, and 25 s for the last requests
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 65532}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: trawl}
      containers:
        - name: trawl
          image: trawl
          args: [serve, "--http=:7700", "--rpc=:7701", "--shard=$(SHARD)", "--advertise=$(POD_IP)", "--zone=$(ZONE)"]
          env:
            - name: SHARD
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['shard']"}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: ZONE # empty unless something gives pods their node's zone label
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            - name: GOMAXPROCS # by itself Go follows only a CPU limit, and would take the whole machine for its own
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          envFrom:
            - secretRef: {name: trawl} # TRAWL_ADMIN_TOKEN, TRAWL_QUERY_TOKEN, ZOOKEEPER_PASSWORD and the AWS variables
          ports:
            - {name: http, containerPort: 7700}
            - {name: rpc, containerPort: 7701}
          livenessProbe: # passes while a release loads, so there is no startup probe
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe: # a pod stays in the service while another shard is lost, for requests with partial
            httpGet: {path: "/readyz?partial", port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/trawl, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: trawl}}
        - {name: data, emptyDir: {}} # in a cluster it holds only caches and dead letters
        - {name: scratch, emptyDir: {}}
