# vgi-worker run examples/pipelines/typical-deal.yaml --functions examples/pipelines/percentile.ts
version: 1
description: A TypeScript aggregate beside a built-in one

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
        median: { op: percentile, field: amount, args: [0.5] }

edges:
  - sales.data -> regions.input
