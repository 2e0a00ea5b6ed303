"""Prints muon.csv: a tall, a square and a wide weight matrix after 10 steps of PyTorch's Muon."""

import torch

for rows, columns in ((12, 4), (6, 6), (2, 8)):
    weights = torch.ones(rows, columns, requires_grad=True)
    optimizer = torch.optim.Muon([weights], lr=0.02, adjust_lr_fn="match_rms_adamw")
    for step in range(10):
        weights.grad = (torch.arange(rows * columns).square() + step).sin().view(rows, columns) + 0.3
        optimizer.step()
    print(rows, columns, *(f"{value:.5f}" for value in weights.flatten().tolist()), sep=",")
