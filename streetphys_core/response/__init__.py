"""The MI-LSTM: gate, network, training and prediction."""
