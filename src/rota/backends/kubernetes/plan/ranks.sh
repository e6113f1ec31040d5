# What task.sh does for MPI.
rota_mpiruns='mpirun mpiexec orterun prterun prte mpirun.openmpi mpiexec.openmpi'
rota_daemons='orted prted'
rota_asker=

# Prints mpi_rank.sh, after what it must know of this task.
rota_write_rank_script() {
    printf %s "$ROTA_MPI"
    # horovodrun gives ranks all of the launcher's variables, and so its empty list of GPUs.
    if [ -n "${CUDA_VISIBLE_DEVICES+set}" ]; then
        echo "export CUDA_VISIBLE_DEVICES=\${CUDA_VISIBLE_DEVICES:-$CUDA_VISIBLE_DEVICES}"
    else
        echo '[ -n "$CUDA_VISIBLE_DEVICES" ] || unset CUDA_VISIBLE_DEVICES'
    fi
    printf %s "$rota_rank_script"
}

# Ends once the ranks on every host have saved. A host that does not answer has none left.
rota_ask_hosts() {
    while read -r rota_host rota_line; do
        ssh -n -o ConnectTimeout=5 "$rota_host" \
            'while [ -e /rota/ssh/launched ] && [ ! -e /rota/ssh/saved ]; do sleep 0.1 || sleep 1; done'
    done </rota/hostfile
}

# Whether this stopped task, whose own programs have saved, must wait for the ranks of other pods.
# mpirun kills them all when it is signalled, or when it loses a rank or a daemon. So its pod asks each host, and
# the other pods keep their daemons until mpirun ends those.
rota_ranks_may_be_saving() {
    [ "$rota_why" = stopped ] && [ -n "$rota_sshd" ] || return 1
    : >/rota/ssh/saved
    for rota_candidate in $rota_pids; do
        rota_inspect "$rota_candidate" || continue
        if [ -z "$rota_asker" ] && rota_among "$rota_name" "$rota_mpiruns"; then
            rota_freeze_above "$rota_candidate"
            rota_ask_hosts >/dev/null 2>&1 &
            rota_asker=$!
        elif rota_among "$rota_name" "$rota_daemons" && [ -z "$rota_asker" ] && [ -e /rota/ssh/launched ]; then
            return 0
        fi
    done
    [ -n "$rota_asker" ] && rota_inspect "$rota_asker"
}
