# A running member. There is no `watch`: one highstate would restart every voter at once.
{% from "idalloc/zookeeper/settings.jinja" import settings with context %}

include:
  - idalloc.zookeeper.config

idalloc-zookeeper-service:
  service.running:
    - name: {{ settings.service | json }}
    - enable: true
    - require:
      - idalloc: idalloc-zookeeper-initialize
