#!/usr/bin/env bash
# Trains under a real srun, on a one-machine Slurm in namespaces of its own, whose only network is
# loopback. It needs root, and Debian's slurmctld, slurmd, slurm-client and iproute2.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
    # The daemons end with the namespace's first process.
    exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" --inside
fi
project=$(realpath "$(dirname "$0")/..")
nn=$(realpath "${NN_PROGRAM:-$project/nn}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo gives no IPv4 address where 127.0.0.1 is the only one
hostname localhost

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
slurmctld -D &>"$work/slurmctld.log" &
slurmd -D &>"$work/slurmd.log" &
timeout 120 srun true || { tail "$work"/*.log && exit 1; }

cd "$project/tests/released"
python3 -B -c 'import pathlib, scene, sys; scene.lay_out(pathlib.Path(sys.argv[1]))' "$work/scene"
cd "$work/scene"
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
train=("$nn" train shapes.data shapes.cfg --device cpu --threads 1 --set net.max_batches=20)

# The largest difference between two runs' final weights must be below $3.
same_weights() {
    python3 - "$@" <<'END'
import pathlib, sys
first, second = (
    memoryview(pathlib.Path(run, "shapes_final.weights").read_bytes()[20:]).cast("f")
    for run in sys.argv[1:3]
)
differences = [abs(a - b) for a, b in zip(first, second, strict=True)]
print(f"{sys.argv[1]} against {sys.argv[2]}: the weights differ by up to {max(differences):.1e}")
sys.exit(not all(difference < float(sys.argv[3]) for difference in differences))
END
}

"${train[@]}" --out whole
"${train[@]}" --out halves --set net.subdivisions=2
if same_weights whole halves 1e-4; then
    echo 'One rank and two cannot be told apart.' && exit 1
fi

timeout 120 srun -n 2 --mpi=pmix --kill-on-bad-exit "${train[@]}" --out srun
same_weights srun halves 1e-4
timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2 "${train[@]}" --out mpirun
same_weights mpirun halves 1e-4

# Tasks that MPI does not connect must not each train alone.
if timeout 120 srun -n 2 --mpi=none "${train[@]}" --out unconnected 2>messages; then
    echo 'Unconnected tasks trained.' && exit 1
fi
grep 'srun --mpi=pmix' messages

# In an interactive shell nn trains alone, and a further srun gives it ranks.
echo "${train[*]} --out alone; srun --overlap -n 2 --mpi=pmix ${train[*]} --out nested; exit" |
    timeout 120 script -qec 'srun -n 2 --pty bash --norc' /dev/null
same_weights alone whole 1e-4
same_weights nested halves 1e-4
echo 'Slurm: all passed.'
