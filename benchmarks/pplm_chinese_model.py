"""Make the small Chinese decoder that pplm_quality.py steers: bert-base-chinese after a short causal tuning.

    python benchmarks/pplm_chinese_model.py DATA OUT

DATA is a folder with text/power/reports_train.jsonl, whose rows have a `text`.
"""

import argparse
import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup

BASE = "google-bert/bert-base-chinese"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=240)
    args = parser.parse_args()

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    model = AutoModelForCausalLM.from_pretrained(BASE, is_decoder=True).train()
    reports = (args.data / "text/power/reports_train.jsonl").read_text(encoding="utf-8").splitlines()
    # Tables would teach it to write rows of figures.
    lines = [line for report in reports for line in json.loads(report)["text"].lower().splitlines() if "。" in line]
    stream = torch.tensor(tokenizer.encode("".join(lines), add_special_tokens=False, verbose=False))
    pieces = stream.unfold(0, 63, 1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, args.steps // 10, args.steps)
    for step in range(args.steps):
        batch = torch.nn.functional.pad(pieces[torch.randint(len(pieces), (8,))], (1, 0), value=tokenizer.cls_token_id)
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(batch, attention_mask=torch.ones_like(batch), labels=batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % 20 == 19:
            print(f"step {step + 1}: loss {loss.item():.2f}", flush=True)
    model.save_pretrained(args.out)
    tokenizer.save_pretrained(args.out)


if __name__ == "__main__":
    main()
