# For the tag salt/key. The event only prompts a pass: the accepted keys say who is gone.
{% if data.get('act') == 'delete' %}
idalloc-reconcile-after-key-deletion:
  runner.idalloc.reconcile:
    - args:
      - reason: a Salt key was deleted
{% endif %}
