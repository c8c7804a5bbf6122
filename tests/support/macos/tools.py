"""Scripts that answer in the formats of sysctl, pmset, caffeinate and taskpolicy."""

import shlex

M4_PRO = """hw.model: Mac16,11
hw.logicalcpu: 14
hw.nperflevels: 2
hw.perflevel0.logicalcpu: 10
hw.perflevel1.logicalcpu: 4
hw.optional.arm64: 1
machdep.cpu.brand_string: Apple M4 Pro
kern.osversion: 24F74
kern.hv_vmm_present: 0
"""
SCRIPTS = {
    "sysctl": '[ "$LC_ALL" = C ] && for name; do grep "^$name" sysctl.txt; done',
    "pmset": """case "$*" in
        -g) printf 'Currently in use:\\n sleep                1\\n %s            %s\\n' $(cat mode);;
        "-g batt") echo "Now drawing from '$(cat source) Power'";;
        *) echo "$*" >> changes; [ -e stuck ] || echo "$2 $3" > mode;;
    esac""",
    # Like the real one, it ends with the process that follows -w.
    "caffeinate": 'echo $$ "$*" > awake; while ps -o stat= -p "$3" | grep -qv Z; do sleep 0.5; done',
    "taskpolicy": 'echo "$*" >> policies',
}


def install_tools(folder, state):
    """The scripts answer from files in `state`, and note there what they are told."""
    folder.mkdir(exist_ok=True)
    for name, script in SCRIPTS.items():
        (folder / name).write_text(f"#!/bin/sh\ncd {shlex.quote(str(state))}\n{script}\n")
        (folder / name).chmod(0o755)
    for name, text in {"sysctl.txt": M4_PRO, "mode": "powermode 0", "source": "AC"}.items():
        (state / name).write_text(text)
    return folder
