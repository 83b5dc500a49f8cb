import torch

from gridlm.trainers.radam import FusedRAdam


def test_it_follows_the_stock_optimiser_through_its_warm_up():
    torch.manual_seed(0)
    ours = [torch.randn(40, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    stock = [weight.detach().clone().requires_grad_() for weight in ours]
    optimisers = (
        FusedRAdam(ours, 0.1, 0.01),
        torch.optim.RAdam(stock, 0.1, weight_decay=0.01, decoupled_weight_decay=True),
    )
    for step in range(20):
        for index, (one, other) in enumerate(zip(ours, stock, strict=True)):
            # The second weight joins late, and its gradients are as small as epsilon.
            one.grad = other.grad = None if index and step < 3 else torch.randn_like(one) * 1e-8**index
        for optimiser in optimisers:
            optimiser.step()
        torch.testing.assert_close(ours, stock, atol=1e-9, rtol=0)
