// The activations, from the operators of opset 13.
#include "onnx/export_nodes.h"

static Name times(OnnxBuilder *onnx, Name x, float factor) {
    return onnx_with_scalar(onnx, "Mul", x, factor);
}

static Name plus(OnnxBuilder *onnx, Name x, float term) {
    return onnx_with_scalar(onnx, "Add", x, term);
}

static Name clip(OnnxBuilder *onnx, Name x, float low, float high) {
    Name least = onnx_scalar(onnx, low), most = onnx_scalar(onnx, high);
    return NODE(onnx, "Clip", x, least, most);
}

static Name leaky(OnnxBuilder *onnx, Name x, float slope) {
    Name result = NODE(onnx, "LeakyRelu", x);
    onnx_set_float(onnx, "alpha", slope);
    return result;
}

// As bent_line from 0 to 1.
static Name bend(OnnxBuilder *onnx, Name x, float outer_slope) {
    Name inner = times(onnx, clip(onnx, x, 0, 1), 1 - outer_slope);
    return NODE(onnx, "Add", inner, times(onnx, x, outer_slope));
}

static Name selu(OnnxBuilder *onnx, Name x) {
    Name result = NODE(onnx, "Selu", x);
    onnx_set_float(onnx, "alpha", 1.6732F);
    onnx_set_float(onnx, "gamma", 1.0507F);
    return result;
}

static Name gelu_gate(OnnxBuilder *onnx, Name x) {
    Name slope = plus(onnx, times(onnx, NODE(onnx, "Mul", x, x), 0.035677F), 0.797885F);
    return times(onnx, plus(onnx, NODE(onnx, "Tanh", NODE(onnx, "Mul", x, slope)), 1), 0.5F);
}

// Flat over the first half of each period of 2, and rising by 1 over the second.
static Name stair(OnnxBuilder *onnx, Name x) {
    Name step = NODE(onnx, "Floor", times(onnx, x, 0.5F));
    Name past_middle = plus(onnx, NODE(onnx, "Sub", x, times(onnx, step, 2)), -1);
    return NODE(onnx, "Add", step, NODE(onnx, "Relu", past_middle));
}

static Name hard_sigmoid(OnnxBuilder *onnx, Name x) {
    Name result = NODE(onnx, "HardSigmoid", x);
    onnx_set_float(onnx, "alpha", 1 / 6.F);
    return result;
}

static Name normal_cdf(OnnxBuilder *onnx, Name x) {
    return times(onnx, plus(onnx, NODE(onnx, "Erf", times(onnx, x, 0.70710678F)), 1), 0.5F);
}

static Name share_of_channels(OnnxBuilder *onnx, Name x) {
    Name sum = NODE(onnx, "ReduceSum", x, onnx_ints(onnx, INTS(1)));
    return NODE(onnx, "Div", x, plus(onnx, sum, 1e-4F));
}

Name onnx_activate(OnnxBuilder *onnx, Activation activation, Name x) {
    switch (activation) {
    case ACTIVATION_LINEAR: break;
    case ACTIVATION_LEAKY: return leaky(onnx, x, 0.1F);
    case ACTIVATION_RELU: return NODE(onnx, "Relu", x);
    case ACTIVATION_RELU6: return clip(onnx, x, 0, 6);
    case ACTIVATION_RELIE: return leaky(onnx, x, 0.01F);
    case ACTIVATION_RAMP: return times(onnx, leaky(onnx, x, 0.1F / 1.1F), 1.1F);
    case ACTIVATION_LOGISTIC: return NODE(onnx, "Sigmoid", x);
    case ACTIVATION_LOGGY: return NODE(onnx, "Tanh", times(onnx, x, 0.5F));
    case ACTIVATION_TANH: return NODE(onnx, "Tanh", x);
    case ACTIVATION_HARDTAN: return clip(onnx, x, -1, 1);
    case ACTIVATION_LHTAN: return bend(onnx, x, 0.001F);
    case ACTIVATION_PLSE: return bend(onnx, plus(onnx, times(onnx, x, 0.125F), 0.5F), 0.08F);
    case ACTIVATION_ELU: return NODE(onnx, "Elu", x);
    case ACTIVATION_SELU: return selu(onnx, x);
    case ACTIVATION_SWISH: return NODE(onnx, "Mul", x, NODE(onnx, "Sigmoid", x));
    case ACTIVATION_MISH:
        return NODE(onnx, "Mul", x, NODE(onnx, "Tanh", NODE(onnx, "Softplus", x)));
    case ACTIVATION_GELU: return NODE(onnx, "Mul", x, gelu_gate(onnx, x));
    case ACTIVATION_HARD_MISH:
        return NODE(onnx, "Mul", x, clip(onnx, plus(onnx, times(onnx, x, 0.5F), 1), 0, 1));
    case ACTIVATION_STAIR: return stair(onnx, x);
    case ACTIVATION_GELU_ERF: return NODE(onnx, "Mul", x, normal_cdf(onnx, x));
    case ACTIVATION_HARD_SIGMOID: return hard_sigmoid(onnx, x);
    case ACTIVATION_HARD_SWISH: return NODE(onnx, "Mul", x, hard_sigmoid(onnx, x));
    case ACTIVATION_NORMALIZE_CHANNELS: return share_of_channels(onnx, NODE(onnx, "Relu", x));
    case ACTIVATION_CHANNEL_SOFTMAX: return share_of_channels(onnx, NODE(onnx, "Exp", x));
    case ACTIVATION_CHANNEL_SOFTMAX_MAXVAL:
        x = NODE(onnx, "Sub", x, onnx_reduce(onnx, "ReduceMax", x, INTS(1)));
        return share_of_channels(onnx, NODE(onnx, "Exp", x));
    }
    return x;
}

Name onnx_softmax(OnnxBuilder *onnx, Name x, int axis) {
    Name result = NODE(onnx, "Softmax", x);
    onnx_set_int(onnx, "axis", axis);
    return result;
}
