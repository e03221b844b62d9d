"""Signal parameters, demodulation to bits and audio, and the system catalogue."""
