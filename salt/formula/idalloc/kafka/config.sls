# A controller's or a broker's settings, and its formatted directories. This restarts nothing.
{% from "idalloc/kafka/settings.jinja" import settings with context %}

idalloc-kafka-node:
  idalloc_kafka.node:
    - name: {{ settings.config | json }}
    - group: {{ settings.group | json }}
    - user: {{ settings.user | json }}

idalloc-kafka-formatted:
  idalloc_kafka.formatted:
    - name: {{ settings.config | json }}
    - group: {{ settings.group | json }}
    - tool: {{ settings.storage_tool | json }}
    - user: {{ settings.user | json }}
    - require:
      - idalloc_kafka: idalloc-kafka-node
