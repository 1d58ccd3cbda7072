-- slugify and format_euros are TypeScript, in examples/functions.ts.
SELECT product, slugify(product) AS slug, sum(qty) AS sold, format_euros(sum(price * qty), 'de-DE') AS revenue
FROM 'examples/sales.csv'
GROUP BY product
ORDER BY product;
