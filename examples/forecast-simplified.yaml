# The forecasting paper's network and simplified generator. It trains for ten minutes; the paper trained for 38 hours.
# The offset, pi / 3, is reconstructed: it gives the map the 35 continuous pieces that the paper describes.
seed: 1
regression:
  power_map: {offset: 1.0471975511965976, exponent: 5}
  sequence_length: 3e6
model: {forecast: {preset: simplified}}
training: {max_seconds: 600}
