# vgi-worker run examples/pipelines/report.yaml
version: 1
description: Revenue by region, highest first

nodes:
  sales:
    type: file.source
    path: sales.csv

  regions:
    type: data.group
    config:
      by: [region]
      aggregations:
        revenue: { op: sum, field: amount }
        deals: { op: count, field: "*" }
        latest: { op: max, field: closed_on }
        products: { op: join, field: product }

  ranked:
    type: data.sort
    config:
      by:
        - { field: revenue, direction: desc }

edges:
  - sales.data -> regions.input
  - regions.output -> ranked.input
