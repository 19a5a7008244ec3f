repo:
  namespace: irida
  api: v2.0
