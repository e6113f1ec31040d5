# Open MPI starts each rank through this script, whose arguments are the rank's command. It replaces the
# variables that describe the task with ones that describe the rank. It must run in dash, BusyBox and bash.
# The lines before it set rota_slots, rota_gpus, rota_millicpus and rota_threads, which are the task's,
# and rota_first and rota_node: the hostfile's first host, and the place of this one.
rota_size=${OMPI_COMM_WORLD_SIZE:-1} rota_here=${OMPI_COMM_WORLD_LOCAL_SIZE:-1}
rota_rank=${OMPI_COMM_WORLD_RANK:-0} rota_nodes=$(((rota_size + rota_here - 1) / rota_here))
[ "$rota_nodes" != 1 ] || rota_first=127.0.0.1 rota_node=0
rota_each=$((rota_gpus / rota_here))

# A value that differs from its PET_ twin is the user's own, as from `mpirun -x`.
[ "${MASTER_ADDR:-$PET_MASTER_ADDR}" != "$PET_MASTER_ADDR" ] || export MASTER_ADDR="$rota_first"
[ "$WORLD_SIZE" != "$PET_NNODES" ] || unset WORLD_SIZE
unset RANK LOCAL_RANK LOCAL_WORLD_SIZE TF_CONFIG NNODES PL_TRAINER_NUM_NODES LT_NUM_NODES
export NODE_RANK="$rota_node" JAX_PROCESS_ID="$rota_rank" JAX_NUM_PROCESSES="$rota_size"
# To torchrun, as in `mpirun -npernode 1 torchrun`, each rank is a node.
export PET_NNODES="$rota_size" PET_NODE_RANK="$rota_rank" PET_NPROC_PER_NODE=$((rota_each ? rota_each : 1))
export PET_MASTER_ADDR="$MASTER_ADDR" PET_RDZV_ENDPOINT="$MASTER_ADDR:$MASTER_PORT"
if [ "$rota_size" != 1 ]; then
    export RANK="$rota_rank" WORLD_SIZE="${WORLD_SIZE:-$rota_size}"
    export JAX_COORDINATOR_ADDRESS="$MASTER_ADDR:${JAX_COORDINATOR_PORT:-$MASTER_PORT}"
    # A host's only rank may start a process for each of its GPUs, which LOCAL_RANK would keep it from.
    if [ "$rota_here" != 1 ] || [ "$rota_gpus" -le 1 ]; then
        export LOCAL_RANK="$OMPI_COMM_WORLD_LOCAL_RANK" LOCAL_WORLD_SIZE="$rota_here"
    fi
    [ "$rota_gpus" != 0 ] || export ACCELERATE_USE_CPU="${ACCELERATE_USE_CPU:-true}"
fi
[ "$rota_nodes" = 1 ] || export NNODES=$rota_nodes PL_TRAINER_NUM_NODES=$rota_nodes LT_NUM_NODES=$rota_nodes
if [ "$rota_rank" = 0 ] && [ "$rota_node" != 0 ] && [ "$MASTER_ADDR" = "$rota_first" ]; then
    echo "rota: MASTER_ADDR is the hostfile's first host, but rank 0 is on another; pass it with mpirun -x" >&2
fi

rota_each=$((rota_millicpus / 1000 / (rota_here > rota_gpus ? rota_here : rota_gpus)))
for rota_name in OMP_NUM MKL_NUM OPENBLAS_NUM NUMEXPR_NUM TF_NUM_INTRAOP; do
    eval "[ \"\${${rota_name}_THREADS:-none}\" != \"\$rota_threads\" ]" ||
        export "${rota_name}_THREADS=$((rota_each ? rota_each : 1))"
done

# Open MPI also looks for a program in the folders of its --path, and in the current one.
rota_program=$1
shift
case $rota_program in
    */*) ;;
    *) rota_program=$(PATH=${OMPI_exec_path:+$OMPI_exec_path:}$PATH:. && command -v "$rota_program" ||
        echo "$rota_program") ;;
esac
# This shell stays above the rank. A stop suspends it, so that mpirun does not see one rank end and kill those
# that are still saving. mpirun signals the rank's whole group, so nothing needs passing on.
trap : HUP INT QUIT TERM USR1 USR2 ALRM ABRT
"$rota_program" "$@"
exit
