"""Prints optimizers.csv: six weights after 20 steps of each of PyTorch's optimizers."""

import math

import torch

for name in ("SGD", "Adagrad", "RMSprop", "Adam", "AdamW", "Adamax", "NAdam"):
    weights = torch.ones(6, requires_grad=True)
    optimizer = getattr(torch.optim, name)([weights], lr=0.02, **({"weight_decay": 0.1} if name == "AdamW" else {}))
    for step in range(20):
        # The smallest gradients are near epsilon, so the result depends on its value and its position in the formula.
        weights.grad = torch.tensor([(math.sin(step + i) + 0.3) * 100.0**-i for i in range(6)])
        optimizer.step()
    print(name.lower(), *(f"{value:.8f}" for value in weights.tolist()), sep=",")
