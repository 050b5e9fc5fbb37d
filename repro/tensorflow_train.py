"""Trains a small text classifier on made-up data, and fails at the first loss that is not finite.

For Python 3.5 and later, and TensorFlow 1 and 2. It downloads nothing. The argument is the number of steps.
"""

import math
import sys

import numpy as np
import tensorflow as tf

WORDS, LENGTH, BATCH = 5000, 256, 512


def has_gpu():
    try:
        return bool(tf.config.experimental.list_physical_devices("GPU"))
    except AttributeError:  # before TensorFlow 1.14
        return tf.test.is_gpu_available()


if not has_gpu():
    sys.exit("No GPU is available to TensorFlow.")

layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        layers.Embedding(WORDS, 16),
        layers.GlobalAveragePooling1D(),
        layers.Dense(16, activation="relu"),
        layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(optimizer="adam", loss="binary_crossentropy")

random = np.random.RandomState(0)
for step in range(int(sys.argv[1]) if sys.argv[1:] else 300):
    # The label says which half of the vocabulary a text is drawn from.
    labels = random.randint(2, size=(BATCH, 1))
    texts = random.randint(WORDS // 2, size=(BATCH, LENGTH)) + labels * (WORDS // 2)
    loss = float(model.train_on_batch(texts, labels.astype("float32")))
    if step % 50 == 0 or not math.isfinite(loss):
        print("step", step, "loss:", loss, flush=True)
    if not math.isfinite(loss):
        sys.exit(1)
print("Every loss was finite.")
