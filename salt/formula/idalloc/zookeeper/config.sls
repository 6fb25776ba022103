# A member's files. This restarts nothing: the healer does, in a safe order.
{% from "idalloc/zookeeper/settings.jinja" import settings with context %}

include:
  - idalloc.zookeeper.myid

idalloc-zookeeper-servers:
  idalloc.zookeeper_servers:
    - name: {{ settings.config | json }}
    - group: {{ settings.group | json }}
    - user: {{ settings.user | json }}
    - require:
      - idalloc: idalloc-zookeeper-data-dir

idalloc-zookeeper-settings:
  idalloc.zookeeper_settings:
    - name: {{ settings.config | json }}
    - require:
      - idalloc: idalloc-zookeeper-servers

idalloc-zookeeper-initialize:
  idalloc.zookeeper_initialize:
    - name: {{ settings.data_dir | json }}
    - group: {{ settings.group | json }}
    - user: {{ settings.user | json }}
    - config: {{ settings.config | json }}
    - require:
      - idalloc: idalloc-zookeeper-settings
