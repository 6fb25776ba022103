{% from "idalloc/zookeeper/settings.jinja" import settings with context %}

idalloc-zookeeper-myid:
  idalloc.id_file:
    - name: {{ (settings.data_dir ~ '/myid') | json }}
    - group: {{ settings.group | json }}
    - user: {{ settings.user | json }}
    - config: {{ settings.config | json }}

idalloc-zookeeper-data-dir:
  idalloc.zookeeper_data_dir:
    - name: {{ settings.data_dir | json }}
    - config: {{ settings.config | json }}
    - require:
      - idalloc: idalloc-zookeeper-myid
