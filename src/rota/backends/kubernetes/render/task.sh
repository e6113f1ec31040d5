# The first process of a task's container. It waits for its gates, runs the command, copies the output to the
# spool, and ends every process before it does. It must run in dash, BusyBox and bash.
# The functions of stopping.sh, timeout.sh, ranks.sh, gpus.sh, identity.sh and sharing.sh come before it.
# Arguments: grace, linger and hold in seconds, the timeout in hundredths or 0, the gates, `shell` or `exec`,
# and the command.
# Variables start with rota_, so that none changes one that the task is given.
# Each `return` has a number, since in a trap bash would give the status from before the trap.
rota_grace=$1 rota_linger=$2 rota_hold=$3 rota_timeout=$4 rota_gates=$5 rota_mode=$6
shift 6
rota_leader= rota_copier= rota_masker= rota_sshd= rota_timer= rota_timekeeper= rota_began= rota_refusal=
rota_pids= rota_signalled= rota_frozen= rota_savers= rota_ranks= rota_readers= rota_since= rota_passed_down=
rota_path=$PATH
PATH=$PATH:/usr/bin:/bin:/usr/sbin:/sbin

rota_nap() { sleep 0.05 2>/dev/null || sleep 1; }

# $1 is `exited` or `stopped`, and $2 the exit code if it is known.
rota_end() {
    trap : TERM
    rota_why=$1
    # Killed now, it would leave its `sleep` to be taken for one of the task's processes.
    [ -z "$rota_timekeeper" ] || kill -STOP $rota_timekeeper 2>/dev/null
    [ "$1" != stopped ] || [ ! -e /rota/late ] || set -- late
    rota_ended=$(date +%s.%N)
    exec 3>&-
    # The shell of an exec session outlasts SIGTERM, but not this.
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
    [ -z "$rota_copier" ] || [ $$ != 1 ] || wait $rota_copier $rota_masker
    [ "$1" != exited ] || [ "$2" = 0 ] || rota_name_anothers_file >>/rota/log 2>/dev/null
    echo "$1 ${2:-143} $rota_ended ${rota_began:-never}" | tee /rota/ending >/dev/termination-log
    mv /rota/ending /rota/ended
    [ -z "$rota_timekeeper" ] || kill -KILL $rota_timekeeper 2>/dev/null
    exit "${2:-143}"
}

# This pod was created after its attempt had ended. See drivers/batches.py.
[ -z "$ROTA_ATTEMPT_ENDED" ] || exit 143

# A Deployment restarts a container that ends. The command has had its run, so this one only waits to be deleted.
if [ -e /rota/task.pid ]; then
    trap 'cat /rota/ended >/dev/termination-log; exit 143' TERM
    while :; do sleep 86400 & wait; done
fi

trap 'rota_end stopped' TERM
echo $$ >/rota/task.pid
mkdir -p /rota/work /rota/outputs /rota/checkpoints /rota/home /rota/.startup && mkfifo /rota/pipe || exit 126
printf %s "$ROTA_HOSTS" >/rota/hostfile
printf %s "$ROTA_TASK_LINES" >/rota/tasks
(cd /rota/.startup && eval "$ROTA_STARTUP")
[ -z "$ROTA_PYTHONPATH" ] || export ROTA_BASH_ENV="$BASH_ENV" BASH_ENV=/rota/.startup/_rota_bash_env.sh
export PYTHONPATH="/rota/.startup${PYTHONPATH:+:$PYTHONPATH}"
unset ROTA_HOSTS ROTA_TASK_LINES ROTA_WRAPPER ROTA_STARTUP
PATH=$rota_path && rota_settle_in && rota_path=$PATH
PATH=$PATH:/usr/bin:/bin:/usr/sbin:/sbin
# torchrun would otherwise kill its workers after 30 seconds, whatever the grace.
[ "${rota_grace%.*}" -le 30 ] || export TORCH_ELASTIC_SHUTDOWN_TIMEOUT="${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-${rota_grace%.*}}"
case $rota_gates in *code*) cd /rota/work ;; *) rota_find_a_writable_folder ;; esac

# Through a pipe, since `echo >/dev/stderr` would empty a file.
if [ -e /rota-mask/mask ]; then
    mkfifo /rota/unmasked || exit 126
    /bin/sh /rota-mask/mask /rota-mask </rota/unmasked &
    rota_masker=$!
    # The spool must go on even if the masker is killed.
    (trap '' PIPE && exec tee -a /rota/log >/rota/unmasked 2>/dev/null) </rota/pipe &
else
    tee -a /rota/log </rota/pipe &
fi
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

rota_name_closed_folders >&3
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
if [ "$rota_timeout" != 0 ]; then
    rota_keep_time "$rota_timeout" </dev/null >/dev/null 2>&1 &
    rota_timekeeper=$!
fi
wait $rota_leader 2>/dev/null
rota_code=$?
if [ $rota_code != 0 ] && [ "$rota_hold" != 0 ]; then
    trap 'rota_end exited $rota_code' TERM
    echo $rota_code >/rota/held
    sleep "$rota_hold" &
    wait $!
fi
rota_end exited $rota_code
