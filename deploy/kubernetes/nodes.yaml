# The nodes keep nothing that matters on disk. They are a StatefulSet for their names, by which each has a Service of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: node
spec:
  serviceName: api
  replicas: 3
  podManagementPolicy: Parallel
  # An update lets the tasks settle before it stops the next node.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: blinklist}
  template:
    metadata:
      labels: {app.kubernetes.io/name: blinklist}
    spec:
      automountServiceAccountToken: false
      # Any variable named BLINKLIST_* could pass for a flag.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: blinklist}
      containers:
        - name: blinklist
          image: blinklist
          args:
            - cloud
            - --data=/data
            - --listen=:7400
            - --http=0.0.0.0:7401
            - --tls=off # inside the cluster; an Ingress gives HTTPS
            - --partitions=4
            - --state-memory=1GiB
            - --nats-monitor=http://nats-0.nats:8222,http://nats-1.nats:8222,http://nats-2.nats:8222
          # What jobs name as ${NAME}.
          envFrom:
            - secretRef: {name: blinklist-jobs, optional: true}
          env:
            - name: BLINKLIST_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: BLINKLIST_TOKEN
              valueFrom:
                secretKeyRef: {name: blinklist, key: BLINKLIST_TOKEN}
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: blinklist, key: NATS_PASSWORD}
            - name: BLINKLIST_NATS
              value: >-
                nats://blinklist:$(NATS_PASSWORD)@nats-0.nats:4222,
                nats://blinklist:$(NATS_PASSWORD)@nats-1.nats:4222,
                nats://blinklist:$(NATS_PASSWORD)@nats-2.nats:4222
          ports:
            - {name: gateways-udp, containerPort: 7400, protocol: UDP}
            - {name: gateways-tcp, containerPort: 7400, protocol: TCP}
            - {name: api, containerPort: 7401}
          # The API opens once the views have been loaded.
          startupProbe:
            tcpSocket: {port: api}
            periodSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {port: api, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /readyz, or an outage of NATS would restart every node.
          livenessProbe:
            tcpSocket: {port: api}
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 3Gi, ephemeral-storage: 10Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /data}
      volumes:
        - name: cache
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: node
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: blinklist}
