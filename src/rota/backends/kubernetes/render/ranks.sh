# What task.sh does for MPI.
rota_mpiruns='mpirun mpiexec orterun prterun prte mpirun.openmpi mpiexec.openmpi'
rota_daemons='orted prted'
rota_asker= rota_launcher= rota_released=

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
        ssh -n -o ConnectTimeout=5 "$rota_host" 'cd /rota/ssh && : >asked &&
            while [ -e launched ] && [ ! -e saved ]; do sleep 0.1 || sleep 1; done' &
    done </rota/hostfile
    wait
}

# mpirun kills all ranks when it is signalled, or when it loses a rank or a daemon. So as a task is stopped, the
# pod that has mpirun asks each host when it has saved.
rota_begin_to_stop_ranks() {
    for rota_candidate in $rota_pids; do
        rota_inspect "$rota_candidate" && rota_among "$rota_name" "$rota_mpiruns" && rota_launcher=$rota_candidate
    done
    if [ -n "$rota_launcher" ] && [ -n "$rota_sshd" ] && [ "$rota_why" = stopped ]; then
        rota_freeze_above "$rota_launcher"
        rota_ask_hosts >/dev/null 2>&1 &
        rota_asker=$!
    fi
}

# Whether a task whose own programs have saved must still wait for MPI.
rota_awaits_ranks() {
    [ -z "$rota_sshd" ] || : >/rota/ssh/saved
    if [ -n "$rota_launcher" ]; then
        [ -n "$rota_asker" ] && rota_inspect "$rota_asker" && return 0
        [ -n "$rota_released" ] || rota_release_ranks
        rota_among "$rota_launcher" "$rota_pids" && [ "$rota_elapsed" -lt "$rota_released" ]
        return $?
    fi
    # A worker keeps its daemon until mpirun ends that. One that nobody asks is being stopped alone, as by eviction.
    [ "$rota_why" = stopped ] && [ -e /rota/ssh/launched ] || return 1
    [ -e /rota/ssh/asked ] || [ "$rota_elapsed" -lt 500 ] || return 1
    for rota_candidate in $rota_pids; do
        rota_inspect "$rota_candidate" && rota_among "$rota_name" "$rota_daemons" && return 0
    done
    return 1
}

# Gives mpirun five seconds to end the job. It sees its own ranks end once their shells go on, and is then not
# signalled, since Open MPI 5's would hang.
rota_release_ranks() {
    rota_released=0
    for rota_child in $rota_frozen; do
        eval "[ \$rota_parent_$rota_child != $rota_launcher ]" && continue
        rota_terminate "$rota_child"
        rota_released=$((rota_elapsed + 500))
    done
    if [ "$rota_released" = 0 ] && [ -n "$rota_asker" ]; then
        rota_terminate "$rota_launcher"
        rota_released=$((rota_elapsed + 500))
    fi
}
