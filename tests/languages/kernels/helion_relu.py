import helion
import helion.language as hl
import torch


@helion.kernel
def relu(x, y):
    n = x.size(0)
    for tile in hl.tile(n):
        i, v = tile.index, x[tile]
        hl.store(y, [tile], torch.where(v < 0, 0.0, v), extra_mask=i < n)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        if x.numel():
            relu(x.view(-1), y.view(-1))
        return y
