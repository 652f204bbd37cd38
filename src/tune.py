import json
import os
import types

P = types.SimpleNamespace(
    between=0.7,
    stray=0.05,
    real=0,
    imp=0.3,
    ridge=1.0,
    n=30000,
    pool=240000,
    ladder=[0, 0, 0.05, 0.1, 0.13, 0.2, 0.26, 0.4, 0.5, 0.7],
    obl=[0,0,.1,.1,.25,.25,1,1],
    tao=1,
    batch=8,
    lpt=12,
    bf=2,
    warm=4,
    lr=0.5,
    win=3,
    newcol=1.0, beta=0, hr=30, sr=10, passes=1, noise=0, half=50000, lab=50, nreal=.8, nleaf=25, gamma=0,
)
P.__dict__.update(json.loads(os.environ.get("TUNE", "{}")))
