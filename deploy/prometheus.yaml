global:
  scrape_interval: 5s

scrape_configs:
  - job_name: hartley
    static_configs:
      - targets: ["hartley:7421"]
