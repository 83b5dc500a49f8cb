import pytest
import torch

from gridlm.modeling.pplm_products import frozen_linear


@pytest.mark.parametrize("rows", [1, 8, 40])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("idle_rows", [0, 3])
def test_every_kernel_equals_linear_forth_and_back(rows, transposed, idle_rows):
    torch.manual_seed(0)
    weight = torch.randn(16, 50).T if transposed else torch.randn(50, 16)
    inputs, bias, gradient = torch.randn(rows, 1, 16, requires_grad=True), torch.randn(50), torch.randn(rows, 1, 50)
    gradient[:idle_rows] = 0
    found, expected = (linear(inputs, weight, bias) for linear in (frozen_linear, torch.nn.functional.linear))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    slopes = [torch.autograd.grad(output, inputs, gradient) for output in (found, expected)]
    torch.testing.assert_close(*slopes, atol=1e-4, rtol=0)
