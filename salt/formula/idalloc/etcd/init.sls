# A running member, or nothing but a stamp for one that waits in reserve.
{% from "idalloc/etcd/settings.jinja" import settings with context %}
{% set membership = pillar.get('idalloc', {}).get(settings.group, {}) %}

{% if membership.get('role') == 'observer' and not membership.ready %}
idalloc-etcd-reserve:
  idalloc_etcd.reserve:
    - name: {{ settings.config | json }}
    - group: {{ settings.group | json }}
    - data_dir: {{ settings.data_dir | json }}
    - service: {{ settings.service | json }}
    - peer_tls: {{ settings.peer_tls | json }}
    - client_tls: {{ settings.client_tls | json }}
{% else %}
include:
  - idalloc.etcd.config

idalloc-etcd-service:
  service.running:
    - name: {{ settings.service | json }}
    - enable: true
    - require:
      - idalloc_etcd: idalloc-etcd-member
{% endif %}
