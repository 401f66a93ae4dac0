#!/busybox sh
# The guest's first process. It runs twice: from the initrd, and then from the disk.
if [ "$1" != from-disk ]; then
  for module in /modules/*.ko; do /busybox insmod "$module"; done
  /busybox mkdir -p /dev /disk
  /busybox mount -t devtmpfs none /dev
  /busybox mount -t ext4 /dev/vda /disk
  /busybox cp /init /disk/init
  exec /busybox switch_root /disk /bin/sh /init from-disk
fi

export PATH=/usr/local/bin:/usr/bin:/usr/sbin GOMAXPROCS=2
mkdir -p /proc /sys /dev /run /tmp /var/log /var/lib/kubelet
for kind in proc:/proc sysfs:/sys cgroup2:/sys/fs/cgroup devtmpfs:/dev devpts:/dev/pts tmpfs:/run; do
  mkdir -p "${kind#*:}"
  mount -t "${kind%:*}" none "${kind#*:}"
done
mount --make-rshared /
ln -s /run /var/run
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin

# QEMU's own network, where 10.0.2.2 is the host's loopback.
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0

# One port runs what it is sent, and the other unpacks it.
nc -ll -p 22 -e sh &
nc -ll -p 23 -e tar -x -C / &
# As the first process, a shell that waits also collects the orphans.
while true; do sleep 1000 & wait $!; done
