# The forecasting paper's network and original generator. It trains for ten minutes; the paper trained for three weeks.
seed: 1
regression:
  power_map: {offset: 3.141592653589793, exponent: 5}
  sequence_length: 1e6
model: {forecast: {preset: original}}
training: {max_seconds: 600}
