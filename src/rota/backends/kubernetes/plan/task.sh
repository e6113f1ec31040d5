# The first process of a task's container. It waits for its gates, runs the command, copies the output to the
# spool, and ends every process before it does. It must run in dash, BusyBox and bash.
# Arguments: grace, linger and hold in seconds, the gates, `shell` or `exec`, and the command.
# Variables start with rota_, so that none changes one that the task is given.
# Each `return` has a number, since in a trap bash would give the status from before the trap.
rota_grace=$1 rota_linger=$2 rota_hold=$3 rota_gates=$4 rota_mode=$5
shift 5
rota_leader= rota_copier= rota_sshd= rota_timer= rota_began= rota_refusal=
rota_pids= rota_signalled= rota_frozen= rota_savers= rota_ranks= rota_readers= rota_since= rota_passed_down=
rota_path=$PATH
PATH=$PATH:/usr/bin:/bin:/usr/sbin:/sbin

rota_nap() { sleep 0.05 2>/dev/null || sleep 1; }

# Sets rota_name, rota_parent, rota_ticks and rota_handles for process $1. Fails if it has ended.
rota_inspect() {
    rota_stat=
    { while IFS= read -r rota_line; do rota_stat=$rota_stat$rota_line; done <"/proc/$1/stat"; } 2>/dev/null
    [ -n "$rota_stat" ] || return 1
    rota_name=${rota_stat#*\(}
    rota_name=${rota_name%\) *}
    set -- ${rota_stat##*\) }
    rota_parent=$2 rota_ticks=$((${12} + ${13})) rota_handles=$((${32} >> 14 & 1))
    [ "$1" != Z ] || [ "${18}" -gt 1 ]
}

# Whether process $1 is in the list $2.
rota_among() { case " $2 " in *" $1 "*) ;; *) return 1 ;; esac; }

# Sets rota_pids to the task's processes. Where the container shares them with others, those are the ones that
# write to its log, that were seen before, or that descend from either.
rota_survivors() {
    rota_seen=$rota_pids rota_pids= rota_handlers=
    for rota_pid in /proc/[0-9]*; do
        rota_pid=${rota_pid#/proc/}
        rota_among "$rota_pid" "1 $$ $rota_copier $rota_sshd $rota_timer" && continue
        rota_inspect "$rota_pid" || continue
        if [ $$ = 1 ] || rota_among "$rota_pid" "$rota_seen" || rota_among "$rota_parent" "$$ $rota_pids" ||
            [ "/proc/$rota_pid/fd/1" -ef /rota/pipe ] || [ "/proc/$rota_pid/fd/2" -ef /rota/pipe ]; then
            rota_pids="$rota_pids $rota_pid"
            eval "rota_parent_$rota_pid=$rota_parent"
            if [ $rota_handles = 1 ]; then rota_handlers="$rota_handlers $rota_pid"; fi
        fi
    done
    [ -n "$rota_pids" ]
}

# Sets rota_above to the ancestors of process $1, the furthest first.
rota_ancestors() {
    rota_above= rota_up=$1
    while eval "rota_up=\$rota_parent_$rota_up" && rota_among "$rota_up" "$rota_pids" &&
        ! rota_among "$rota_up" "$rota_above"; do
        rota_above="$rota_up $rota_above"
    done
}

# Whether an ancestor of process $1 is in the list $2.
rota_is_under() {
    rota_ancestors "$1"
    for rota_up in $rota_above; do rota_among "$rota_up" "$2" && return 0; done
    return 1
}

rota_is_shell() {
    rota_exe=$(readlink "/proc/$1/exe" 2>/dev/null)
    rota_among "${rota_exe##*/}" "sh bash dash ash zsh ksh ksh93 mksh busybox"
}

# Whether the input of process $1 is a pipe that another in the list $2 writes to.
rota_is_fed() {
    [ -p "/proc/$1/fd/0" ] || return 1
    for rota_writer in $2; do
        [ "$rota_writer" != "$1" ] || continue
        [ "/proc/$1/fd/0" -ef "/proc/$rota_writer/fd/1" ] && return 0
        [ "/proc/$1/fd/0" -ef "/proc/$rota_writer/fd/2" ] && return 0
    done
    return 1
}

# Sets rota_found to the topmost of the list $1 that may save on SIGTERM. Wrappers handle it only to pass it
# on, and PyTorch's data workers only to die of it.
rota_find_savers() {
    rota_able= rota_found=
    for rota_pid in $1; do
        rota_among "$rota_pid" "$rota_handlers" && rota_inspect "$rota_pid" || continue
        case $rota_name in
            torchrun | pt_elastic | timeout | uv | uvx | make | ssh | sshd | sshd-session | pt_data_worker) ;;
            *) rota_among "$rota_name" "$rota_mpiruns $rota_daemons" || rota_is_shell "$rota_pid" ||
                rota_able="$rota_able $rota_pid" ;;
        esac
    done
    for rota_pid in $rota_able; do
        rota_is_under "$rota_pid" "$rota_able" || rota_found="$rota_found $rota_pid"
    done
}

rota_freeze() {
    rota_among "$1" "$rota_frozen $rota_signalled" && return 0
    rota_frozen="$rota_frozen $1"
    kill -STOP "$1" 2>/dev/null
}

rota_terminate() {
    rota_signalled="$rota_signalled $1"
    kill -TERM "$1" 2>/dev/null
    kill -CONT "$1" 2>/dev/null
}

# Killed, a script above process $1 would run its traps too early. Left to run, it would go on to its next command.
rota_freeze_above() {
    rota_ancestors "$1"
    for rota_ancestor in $rota_above; do
        rota_among "$rota_ancestor" "$rota_frozen" && continue
        rota_inspect "$rota_ancestor" || continue
        rota_among "$rota_name" "torchrun pt_elastic" && rota_ranks="$rota_ranks $1:$rota_ancestor"
        rota_wchan=
        { read -r rota_wchan <"/proc/$rota_ancestor/wchan"; } 2>/dev/null
        if [ "$rota_wchan" = do_wait ] ||
            { rota_is_shell "$rota_ancestor" && ! rota_is_fed "$rota_ancestor" "$rota_pids"; }; then
            rota_freeze "$rota_ancestor"
        fi
    done
}

rota_ask_to_save() {
    rota_freeze_above "$1"
    rota_inspect "$1"
    eval "rota_ticks_$1=$rota_ticks"
    rota_savers="$rota_savers $1"
    rota_terminate "$1"
}

# A parent that has only waited for half the grace has not told the children that do the work.
rota_pass_down() {
    rota_idle= rota_below=
    for rota_pid in $rota_savers; do
        rota_inspect "$rota_pid" && [ $((rota_ticks - rota_ticks_$rota_pid)) -lt $((rota_elapsed / 20)) ] &&
            rota_idle="$rota_idle $rota_pid"
    done
    for rota_pid in $rota_pids; do
        rota_among "$rota_pid" "$rota_signalled" && continue
        rota_is_under "$rota_pid" "$rota_idle" && rota_below="$rota_below $rota_pid"
    done
    rota_find_savers "$rota_below"
    for rota_saver in $rota_found; do rota_ask_to_save "$rota_saver"; done
}

# The reader of a pipe is spared while the pipe has a writer, and for a second more.
rota_stop_the_rest() {
    for rota_pid in $rota_waiting; do
        # Its ancestors go first, or a script could see it end and go on.
        rota_ancestors "$rota_pid"
        for rota_next in $rota_above $rota_pid; do
            rota_among "$rota_next" "$rota_signalled $rota_readers" && continue
            if [ -p "/proc/$rota_next/fd/0" ] && ! rota_among "$rota_next" "$rota_frozen"; then
                rota_readers="$rota_readers $rota_next"
                eval "rota_fed_$rota_next=$rota_elapsed"
            else
                rota_terminate "$rota_next"
            fi
        done
    done
    for rota_pid in $rota_readers; do
        rota_among "$rota_pid" "$rota_pids" && ! rota_among "$rota_pid" "$rota_signalled" || continue
        if rota_is_fed "$rota_pid" "$rota_pids"; then
            eval "rota_fed_$rota_pid=$rota_elapsed"
        elif [ $((rota_elapsed - rota_fed_$rota_pid)) -ge 100 ]; then
            rota_terminate "$rota_pid"
        fi
    done
}

# Sets rota_now, in hundredths of a second.
rota_clock() {
    read -r rota_now rota_line </proc/uptime
    rota_now=$((${rota_now%.*} * 100 + 1${rota_now#*.} - 100))
}

# Sends SIGTERM to those whose turn it is, as stopping.py does for local tasks. The programs that handle it go
# first, alone, so that their workers and their `tee` outlive them.
rota_advance() {
    [ -n "$rota_since" ] || rota_begin_to_stop_ranks
    rota_clock
    rota_elapsed=$((rota_now - ${rota_since:=$rota_now})) rota_waiting=
    # torchrun would answer one rank's end by signalling the others, with their workers.
    for rota_rank in $rota_ranks; do
        rota_among "${rota_rank%:*}" "$rota_pids" || rota_freeze "${rota_rank#*:}"
    done
    # What runs under a signalled process is that process's to stop.
    for rota_pid in $rota_pids; do
        rota_among "$rota_pid" "$rota_signalled" || rota_is_under "$rota_pid" "$rota_signalled" ||
            rota_waiting="$rota_waiting $rota_pid"
    done
    rota_find_savers "$rota_waiting"
    for rota_saver in $rota_found; do
        rota_is_fed "$rota_saver" "$rota_found $rota_savers" || rota_ask_to_save "$rota_saver"
    done
    if [ -z "$rota_passed_down" ] && [ $rota_elapsed -ge $((${rota_grace%.*} * 50)) ]; then
        rota_passed_down=1
        rota_pass_down
    fi
    for rota_saver in $rota_savers; do rota_among "$rota_saver" "$rota_pids" && return 0; done
    rota_awaits_ranks || rota_stop_the_rest
}

# Runs $2 again and again, for $1 seconds or until the task has no processes.
rota_wait_at_most() {
    sleep "$1" &
    rota_timer=$!
    while rota_survivors; do
        "$2"
        kill -0 $rota_timer 2>/dev/null || break
        rota_nap
    done
    kill -KILL $rota_timer 2>/dev/null
    wait $rota_timer 2>/dev/null
}

# $1 is `exited` or `stopped`, and $2 the exit code if it is known.
rota_end() {
    trap : TERM
    rota_why=$1
    rota_ended=$(date +%s.%N)
    exec 3>&-
    # A visitor's shell outlasts SIGTERM, but not this.
    for rota_file in /rota/visitors/*; do
        [ -e "$rota_file" ] && read -r rota_pid <"$rota_file" && kill -HUP "$rota_pid" 2>/dev/null
    done
    [ "$2" = 0 ] && rota_survivors && rota_wait_at_most "$rota_linger" :
    rota_survivors && rota_wait_at_most "$rota_grace" rota_advance
    rota_sshd=
    while rota_survivors; do
        kill -KILL $rota_pids 2>/dev/null
        rota_nap
    done
    [ -z "$rota_copier" ] || [ $$ != 1 ] || wait $rota_copier
    echo "$1 ${2:-143} $rota_ended ${rota_began:-never}" | tee /rota/ending >/dev/termination-log
    mv /rota/ending /rota/ended
    exit "${2:-143}"
}

# A Deployment restarts a container that ends. The command has had its run, so this one only waits to be deleted.
if [ -e /rota/task.pid ]; then
    trap 'cat /rota/ended >/dev/termination-log; exit 143' TERM
    while :; do sleep 86400 & wait; done
fi

trap 'rota_end stopped' TERM
echo $$ >/rota/task.pid
mkdir -p /rota/work /rota/outputs /rota/checkpoints /rota/home /rota/python && mkfifo /rota/pipe || exit 126
printf %s "$ROTA_HOSTS" >/rota/hostfile
printf %s "$ROTA_TASK_LINES" >/rota/tasks
printf %s "$ROTA_STARTUP" >/rota/python/sitecustomize.py
printf %s "$ROTA_FRAMEWORKS" >/rota/python/_rota_frameworks.py
export PYTHONPATH="/rota/python${PYTHONPATH:+:$PYTHONPATH}"
unset ROTA_HOSTS ROTA_TASK_LINES ROTA_WRAPPER ROTA_STARTUP ROTA_FRAMEWORKS
[ -w "$HOME" ] || export HOME=/rota/home
# torchrun would otherwise kill its workers after 30 seconds, whatever the grace.
[ "${rota_grace%.*}" -le 30 ] || export TORCH_ELASTIC_SHUTDOWN_TIMEOUT="${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-${rota_grace%.*}}"
case $rota_gates in *code*) cd /rota/work ;; esac

# Through a pipe, since `echo >/dev/stderr` would empty a file.
tee -a /rota/log </rota/pipe &
rota_copier=$!
exec 3>/rota/pipe

if [ -n "$ROTA_FIND_GPUS" ]; then
    if rota_find_gpus $ROTA_FIND_GPUS >/rota/gpus; then
        . /rota/gpus
    else
        rota_refusal="rota: a privileged task can open all of its node's GPUs, and the device plug-in did not say"
        rota_refusal="$rota_refusal which are its own; remove \`privileged\`, or ask for all of a node's GPUs"
    fi
fi

rota_write_rank_script >/rota/mpi
unset ROTA_MPI

if [ -e /rota-ssh/key ]; then
    (umask 077 && mkdir /rota/ssh && cat /rota-ssh/key >/rota/ssh/key)
    (PATH=$rota_path && export -p >/rota/ssh/env && pwd >/rota/ssh/folder)
    mkdir -p /run/sshd 2>/dev/null
    if rota_program=$(command -v sshd); then
        "$rota_program" -f /rota-ssh/sshd_config -p "$ROTA_SSH_PORT" >&3 2>&3 3>&- || rota_end exited 126
        until [ -s /rota/ssh/pid ]; do rota_nap; done
        read -r rota_sshd </rota/ssh/pid
    else
        echo 'rota: the image has no sshd, so ssh cannot reach this task; install OpenSSH in it' >&3
    fi
fi

: >/rota/up
for rota_gate in $rota_gates; do
    until [ -e "/rota/gate-$rota_gate" ]; do rota_nap; done
done

if [ -n "$rota_refusal" ]; then
    echo "$rota_refusal" >&3
    rota_end exited 126
fi
if [ "$rota_mode" = shell ]; then
    rota_script=$1
    shift
    set -- "$(command -v bash || echo /bin/sh)" -c "$rota_script" rota "$@"
fi
# A shell starts what it puts in the background with these ignored. Only GNU's env can undo that.
if env --default-signal=INT,QUIT /bin/sh -c : 2>/dev/null; then
    set -- "$(command -v env)" --default-signal=INT,QUIT /bin/sh -c 'exec "$@"' rota "$@"
fi
rota_began=$(date +%s.%N)
(PATH=$rota_path && exec "$@") </dev/null >&3 2>&3 3>&- &
rota_leader=$! rota_pids=$!
exec 3>&-
wait $rota_leader 2>/dev/null
rota_code=$?
if [ $rota_code != 0 ] && [ "$rota_hold" != 0 ]; then
    trap 'rota_end exited $rota_code' TERM
    echo $rota_code >/rota/held
    sleep "$rota_hold" &
    wait $!
fi
rota_end exited $rota_code
