"""A smoke test of Horovod, for two workers to run: `python -m tfrl.distribute.trial`."""

from tfrl.distribute.launching import init_child
from tfrl.runtime import load_tensorflow


def main() -> None:
    init_child()
    load_tensorflow()
    import tensorflow as tf

    from tfrl.distribute import replicas

    group = replicas.join()
    (mean,) = tf.function(group.mean, autograph=False)([tf.constant([group.rank, 4.0])])
    if mean.numpy().tolist() != [0.5, 4.0]:
        raise SystemExit(f"Averaging [0, 4] and [1, 4] gave {mean.numpy()}.")


if __name__ == "__main__":
    main()
