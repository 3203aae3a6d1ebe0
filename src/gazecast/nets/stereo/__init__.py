"""The stereo paper's three networks: PySTSP-Net, IDSE-Net and their ConvLSTM fusion."""
