"""Each figure, built once as plain plotly JSON for the report, the web app and notebooks."""
