# What the agent of k3s.yaml needs for the wil6210 driver:
#
#   kubectl patch daemonset beamvis-agent --patch-file deploy/k3s-wil6210.yaml
spec:
  template:
    spec:
      containers:
        - name: agent
          securityContext:
            runAsNonRoot: false
            runAsUser: 0 # The driver's files belong to root.
            appArmorProfile:
              type: Unconfined # The default profile denies writes under /sys/kernel.
          volumeMounts:
            - { name: debugfs, mountPath: /sys/kernel/debug }
      volumes:
        - name: debugfs
          hostPath: { path: /sys/kernel/debug, type: Directory }
