"""The options that several commands take."""

import click

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
max_tokens = click.option("--max-tokens", type=int, metavar="N", help="A cap on the tokens of all model calls.")
max_cost = click.option("--max-cost", type=float, metavar="USD", help="A cap on the cost of all model calls.")
