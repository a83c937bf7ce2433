# The API is plain HTTP, so it stays inside the cluster. Any ready node answers.
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: blinklist}
  ports:
    - {name: api, port: 7401}
---
# An address for each node: behind a shared one, a gateway takes about 45 s to leave a dead node.
apiVersion: v1
kind: Service
metadata:
  name: node-0
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {statefulset.kubernetes.io/pod-name: node-0}
  ports:
    - {name: udp, port: 7400, protocol: UDP}
    - {name: tcp, port: 7400, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata:
  name: node-1
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {statefulset.kubernetes.io/pod-name: node-1}
  ports:
    - {name: udp, port: 7400, protocol: UDP}
    - {name: tcp, port: 7400, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata:
  name: node-2
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {statefulset.kubernetes.io/pod-name: node-2}
  ports:
    - {name: udp, port: 7400, protocol: UDP}
    - {name: tcp, port: 7400, protocol: TCP}
