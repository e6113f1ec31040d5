# Finds a privileged task's own GPUs among the node's, all of which it can open.
# Arguments: the maker, and how many whole GPUs the task has, or `part`.
# It prints the lines that keep the task to them, or fails.
rota_find_gpus() {
    rota_own= rota_present=0
    if [ "$1" = nvidia ]; then
        # The device plug-in names them in this variable, or as files in this folder. With CDI it does neither.
        rota_own=$NVIDIA_VISIBLE_DEVICES
        if [ "$rota_own" = /var/run/nvidia-container-devices ]; then
            rota_own=
            for rota_file in /var/run/nvidia-container-devices/*; do
                [ ! -e "$rota_file" ] || [ -d "$rota_file" ] || rota_own=${rota_own:+$rota_own,}${rota_file##*/}
            done
        fi
        case $rota_own in
            *[!A-Za-z0-9,/-]*) rota_own= ;;
            GPU-* | MIG-* | [0-9]*) ;;
            *) rota_own= ;;
        esac
        for rota_file in /dev/nvidia[0-9]*; do
            [ ! -e "$rota_file" ] || rota_present=$((rota_present + 1))
        done
    else
        # The nodes of this topology that are CPUs have the id 0.
        for rota_file in /sys/class/kfd/kfd/topology/nodes/*/gpu_id; do
            [ -e "$rota_file" ] && read -r rota_line <"$rota_file" || continue
            [ "$rota_line" = 0 ] || rota_present=$((rota_present + 1))
        done
    fi
    if [ -z "$rota_own" ]; then
        # Nothing names them, so they are known only if the node has no others.
        case $2 in
            part) [ $rota_present = 0 ] || return 1 ;;
            *) [ $rota_present -le "$2" ] || return 1 ;;
        esac
        rota_own=0 rota_next=1
        while [ "$2" != part ] && [ $rota_next -lt "$2" ]; do
            rota_own=$rota_own,$rota_next rota_next=$((rota_next + 1))
        done
    fi
    # The plug-in counts GPUs by their place on the bus, and CUDA by default by their speed.
    echo "export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=$rota_own"
}
