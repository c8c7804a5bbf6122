"""An unprivileged user under the real sudo, with a copy of Python and corewatt that it can read."""

import os
import pwd
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import corewatt
from corewatt.collector.model import installation


def link_or_copy(source, target):
    """A link shares its permissions with the original, so it serves only where they are open already."""
    if Path(source).stat().st_mode & 0o555 in (0o444, 0o555):
        with suppress(OSError):
            return os.link(os.path.realpath(source), target)
    return shutil.copy2(source, target)


def required_by(name):
    """A distribution and all that it needs here, without extras."""
    needs = map(Requirement, metadata.requires(name) or ())
    names = [each.name for each in needs if not each.marker or each.marker.evaluate({"extra": ""})]
    return {canonicalize_name(name)}.union(*map(required_by, names))


def copy_installation(root):
    """The checkout and its Python may both lie in a home folder that is closed to others."""
    standard = Path(sysconfig.get_path("stdlib"))
    library, packages = root / "lib" / standard.name, root / "packages"
    unwanted = shutil.ignore_patterns("test", "tests", "site-packages", "config-*", "idlelib", "include")
    shutil.copytree(standard, library, ignore=unwanted, copy_function=link_or_copy)
    for shared in standard.parent.glob("libpython*.so*"):
        shutil.copy(shared, library.parent)
    (root / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), root / "bin" / "real-python")
    shutil.copytree(Path(corewatt.__file__).parent, packages / "corewatt")
    shutil.copytree(installation.native_file(""), packages / "corewatt" / "native", dirs_exist_ok=True)
    for name in required_by("corewatt"):
        distribution = metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "corewatt", "__pycache__"}:
            if (source := Path(distribution.locate_file(top))).is_dir():
                shutil.copytree(source, packages / top, ignore=unwanted, copy_function=link_or_copy)
            elif source.suffix == ".py":
                shutil.copy(source, packages)
    python = root / "bin" / "python"
    python.write_text(
        f"#!/bin/sh\nexport PYTHONHOME={root} PYTHONPATH={packages} LD_LIBRARY_PATH={library.parent}\n"
        f'exec {root}/bin/real-python "$@"\n'
    )
    python.chmod(0o755)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)
    return python


class User:
    def __init__(self, name, password, root):
        self.name, self.password, self.root = name, password, root
        account = pwd.getpwnam(name)
        self.uid, self.gid = account.pw_uid, account.pw_gid
        self.python = copy_installation(root)
        self.sudoers = Path("/etc/sudoers.d", name)

    def allow(self, *lines):
        """Replace the user's sudoers rules, and forget any password given so far."""
        # sudo passes over a name with a dot, so a test in another process never reads half a file.
        draft = self.sudoers.with_suffix(".draft")
        draft.write_text("".join(f"{line}\n" for line in (f"Defaults:{self.name} !lecture, !fqdn", *lines)))
        try:
            draft.chmod(0o440)
            subprocess.run(["visudo", "-cqf", draft], check=True)
            draft.replace(self.sudoers)
        finally:
            draft.unlink(missing_ok=True)
        self.forget_password()

    def forget_password(self):
        subprocess.run(["sudo", "-K"], check=False, **self.identity(self.root))

    def new_folder(self, owned=True):
        folder = Path(tempfile.mkdtemp(dir=self.root))
        folder.chmod(0o755)
        if owned:
            os.chown(folder, self.uid, self.gid)
        return folder

    def identity(self, cwd, **environment):
        """Keywords for Popen."""
        environment |= {"PATH": "/usr/bin:/bin", "HOME": str(cwd)}
        return {"user": self.uid, "group": self.gid, "extra_groups": [], "cwd": cwd, "env": environment}


@contextmanager
def throwaway_user():
    name, password = f"corewatt-test-{secrets.token_hex(3)}", secrets.token_hex(12)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="corewatt-", dir="/tmp")))
        subprocess.run(["useradd", "--no-create-home", "--home-dir", root, name], check=True)
        stack.callback(subprocess.run, ["userdel", "--force", name], check=True)
        subprocess.run(["chpasswd"], input=f"{name}:{password}", text=True, check=True)
        user = User(name, password, root)
        stack.callback(user.sudoers.unlink, missing_ok=True)
        stack.callback(user.forget_password)
        yield user
