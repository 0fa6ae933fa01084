apiVersion: 1
providers:
  - {name: SignSight, type: file, options: {path: /etc/signsight}}
