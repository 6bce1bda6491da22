const ENTRIES = ['headgate', 'headgate/redis', 'headgate/web', 'headgate/outbound'];

exports.imported = async () => Object.assign({}, ...(await Promise.all(ENTRIES.map((entry) => import(entry)))));
exports.required = () => Object.assign({}, ...ENTRIES.map((entry) => require(entry)));
