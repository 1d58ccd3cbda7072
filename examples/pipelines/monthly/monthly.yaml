# vgi-worker run examples/pipelines/monthly/monthly.yaml --output monthly.xlsx
# vgi-worker sql --functions examples/pipelines/monthly/monthly.yaml "FROM monthly"
version: 1
description: Revenue by month and region, against each target, highest first

params:
  status: paid
  top: 10

nodes:
  # Each month's file comes from a different system, and is read by its own layout.
  sales:
    type: file.source
    path: sales/*.csv

  regions:
    type: file.source
    path: regions.xlsx
    sheet: Regions

  counted:
    type: data.filter
    config:
      where: status = $status AND amount > 0

  dated:
    type: data.map
    config:
      fields:
        month: strftime(sold_on, '%Y-%m')

  totals:
    type: data.group
    config:
      by: [month, region]
      aggregations:
        revenue: { op: sum, field: amount }
        deals: { op: count }

  named:
    type: data.join
    config:
      on: [region]
      how: left

  ranked:
    type: data.sort
    config:
      by:
        - { field: revenue, direction: desc }

  best:
    type: data.limit
    config:
      count: $top

  shown:
    type: data.sql
    config:
      query: |
        SELECT month, name AS region, deals, revenue, round(100 * revenue / monthly_target)::INTEGER AS percent_of_target
        FROM input

edges:
  - sales.data -> counted.input
  - counted.output -> dated.input
  - dated.output -> totals.input
  - totals.output -> named.left
  - regions.data -> named.right
  - named.output -> ranked.input
  - ranked.output -> best.input
  - best.output -> shown.input
