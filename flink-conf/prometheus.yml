# Scrapes the cluster of docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: flink
    static_configs:
      - targets: [jobmanager:9249, taskmanager-1:9249, taskmanager-2:9249]
