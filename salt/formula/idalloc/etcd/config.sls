# A member's variables, or room for new data if it is dismissed. This restarts nothing.
{% from "idalloc/etcd/settings.jinja" import settings with context %}

idalloc-etcd-member:
  idalloc_etcd.member:
    - name: {{ settings.config | json }}
    - group: {{ settings.group | json }}
    - data_dir: {{ settings.data_dir | json }}
    - peer_tls: {{ settings.peer_tls | json }}
    - client_tls: {{ settings.client_tls | json }}
    - service: {{ settings.service | json }}
