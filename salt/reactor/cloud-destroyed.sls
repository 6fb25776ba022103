# For the tag salt/cloud/*/destroyed. salt-cloud removes the key after this event, without another.
idalloc-reconcile-after-destroy:
  runner.idalloc.reconcile:
    - args:
      - reason: salt-cloud destroyed a machine
      - delay: 10
