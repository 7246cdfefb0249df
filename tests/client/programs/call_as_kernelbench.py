"""Runs the page's code, and then makes each of the calls that it is given."""

import json
import pickle
import sys

from kernel_assay import InputError
from kernel_assay.kernelbench import eval_kernel_against_ref

given = json.loads(sys.argv[1])
names = {}
exec(given["code"], names)
results = [names["result"]] if given["code"] else []
for arguments, keywords in given["calls"]:
    try:
        results.append(eval_kernel_against_ref(*arguments, **keywords))
    except InputError as error:
        results.append(str(error))
# KernelBench's scripts get them from a pool of processes.
print(
    "Told:",
    json.dumps(pickle.loads(pickle.dumps(results)), default=lambda result: result.model_dump()),
)
