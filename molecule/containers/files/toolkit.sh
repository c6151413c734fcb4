#!/bin/sh
# Give the host a driver's device nodes, and a repository with a stand-in for NVIDIA's container toolkit.
set -eu
for minor in 0 1 2 3 4 5 6 7; do mknod --mode=666 /dev/nvidia$minor c 195 $minor; done
mknod --mode=666 /dev/nvidiactl c 195 255

mkdir -p /srv/nvidia/tree/DEBIAN /srv/nvidia/tree/usr/bin
cd /srv/nvidia
cat >tree/DEBIAN/control <<END
Package: nvidia-container-toolkit
Version: 0
Architecture: all
Maintainer: the lab
Description: stand-in
END
cat >tree/usr/bin/nvidia-container-runtime-hook <<'END'
#!/bin/sh
END
cat >tree/usr/bin/nvidia-ctk <<'END'
#!/usr/bin/python3
import glob, json, pathlib, sys
assert sys.argv[1:3] == ["cdi", "generate"]
output = pathlib.Path(sys.argv[3].removeprefix("--output="))
output.parent.mkdir(exist_ok=True)
edits = {"deviceNodes": [{"path": path} for path in glob.glob("/dev/nvidia*")]}
spec = {"cdiVersion": "0.3.0", "kind": "nvidia.com/gpu", "devices": [{"name": "all", "containerEdits": edits}]}
output.write_text(json.dumps(spec))
END
chmod 755 tree/usr/bin/*
dpkg-deb --build tree toolkit.deb
{
    cat tree/DEBIAN/control
    echo "Filename: ./toolkit.deb"
    echo "Size: $(stat --format=%s toolkit.deb)"
    echo "SHA256: $(sha256sum toolkit.deb | cut -d ' ' -f 1)"
} >Packages
echo "deb [trusted=yes] file:/srv/nvidia ./" >/etc/apt/sources.list.d/nvidia.list
