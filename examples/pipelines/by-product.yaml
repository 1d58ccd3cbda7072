# vgi-worker run examples/pipelines/by-product.yaml --input examples/pipelines/sales.csv
version: 1
description: Revenue by product, for any table that has these fields

nodes:
  products:
    type: data.group
    config:
      by: [product]
      aggregations:
        revenue: { op: sum, field: amount }
        regions: { op: collect, field: region }
