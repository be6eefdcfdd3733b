# A site's daemon and one of its agents. docs/containers.md makes the two Secrets, and labels the nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: beamvis-daemon
spec:
  replicas: 1
  strategy:
    type: Recreate # two daemons cannot share a camera or a port
  selector:
    matchLabels:
      app: beamvis-daemon
  template:
    metadata:
      labels:
        app: beamvis-daemon
    spec:
      nodeSelector:
        beamvis/camera: lab
      hostNetwork: true # an access point is seldom in the cluster, and dials the node's own address
      automountServiceAccountToken: false
      containers:
        - name: daemon
          image: localhost/beamvis:0.2.0 # as podman names it; or your own registry's
          imagePullPolicy: IfNotPresent
          # They ask after the server, not a link: agents must reach a daemon whose camera is down.
          startupProbe:
            grpc: { port: 50052 }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc: { port: 50052 }
          livenessProbe:
            grpc: { port: 50052 }
            periodSeconds: 5
          resources:
            # No CPU limit: a throttled daemon lets its leases run out.
            requests: { cpu: 500m, memory: 400Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: daemon-settings, mountPath: /etc/beamvis, readOnly: true }
      volumes:
        - name: daemon-settings
          secret:
            secretName: beamvis-daemon
---
# A DaemonSet starts a new pod only when the old one has gone. A Deployment replaces a deleted pod at once, and the
# old agent's release would then undo the new one's lock.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: beamvis-agent
spec:
  selector:
    matchLabels:
      app: beamvis-agent
  template:
    metadata:
      labels:
        app: beamvis-agent
    spec:
      nodeSelector:
        beamvis/radio: lab-tx
      hostNetwork: true # it reaches its radio and the daemon as the node does
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 180 # the agent, and the release after it, each wait out a radio that refuses
      containers:
        - name: agent
          image: localhost/beamvis:0.2.0 # as podman names it; or your own registry's
          imagePullPolicy: IfNotPresent
          args: [beamvis-agent]
          resources:
            requests: { cpu: 100m, memory: 150Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: agent-settings, mountPath: /etc/beamvis, readOnly: true }
      volumes:
        - name: agent-settings
          secret:
            secretName: beamvis-agent
